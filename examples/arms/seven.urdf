<?xml version="1.0"?>
<!-- A seven-joint arm made of primitives, with about the proportions and limits of a KUKA LBR iiwa 14.
     It describes no real product. At angle zero it stands straight up. -->
<robot name="seven">
  <link name="base">
    <collision>
      <origin xyz="0 0 0.075"/>
      <geometry><cylinder radius="0.1" length="0.15"/></geometry>
    </collision>
  </link>

  <joint name="joint_1" type="revolute">
    <parent link="base"/>
    <child link="turret"/>
    <origin xyz="0 0 0.16"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.967" upper="2.967" velocity="1.48" effort="320"/>
  </joint>
  <link name="turret">
    <inertial>
      <origin xyz="0 0 0.1"/>
      <mass value="5.8"/>
      <inertia ixx="0.0275" iyy="0.0275" izz="0.0163" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.1"/>
      <geometry><cylinder radius="0.075" length="0.2"/></geometry>
    </collision>
  </link>

  <joint name="joint_2" type="revolute">
    <parent link="turret"/>
    <child link="shoulder"/>
    <origin xyz="0 0 0.2"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.094" upper="2.094" velocity="1.48" effort="320"/>
  </joint>
  <link name="shoulder">
    <inertial>
      <origin xyz="0 0 0.1"/>
      <mass value="6.3"/>
      <inertia ixx="0.0299" iyy="0.0299" izz="0.0177" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.1"/>
      <geometry><cylinder radius="0.075" length="0.2"/></geometry>
    </collision>
    <collision>
      <geometry><sphere radius="0.08"/></geometry>
    </collision>
  </link>

  <joint name="joint_3" type="revolute">
    <parent link="shoulder"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.2"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.967" upper="2.967" velocity="1.74" effort="176"/>
  </joint>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0 0 0.11"/>
      <mass value="3.5"/>
      <inertia ixx="0.0178" iyy="0.0178" izz="0.0074" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.11"/>
      <geometry><cylinder radius="0.065" length="0.22"/></geometry>
    </collision>
  </link>

  <joint name="joint_4" type="revolute">
    <parent link="upper_arm"/>
    <child link="elbow"/>
    <origin xyz="0 0 0.22"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-2.094" upper="2.094" velocity="1.3" effort="176"/>
  </joint>
  <link name="elbow">
    <inertial>
      <origin xyz="0 0 0.09"/>
      <mass value="3.5"/>
      <inertia ixx="0.0131" iyy="0.0131" izz="0.0074" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.09"/>
      <geometry><cylinder radius="0.065" length="0.18"/></geometry>
    </collision>
    <collision>
      <geometry><sphere radius="0.07"/></geometry>
    </collision>
  </link>

  <joint name="joint_5" type="revolute">
    <parent link="elbow"/>
    <child link="forearm"/>
    <origin xyz="0 0 0.18"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.967" upper="2.967" velocity="2.26" effort="110"/>
  </joint>
  <link name="forearm">
    <inertial>
      <origin xyz="0 0 0.095"/>
      <mass value="3.5"/>
      <inertia ixx="0.0127" iyy="0.0127" izz="0.0044" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.095"/>
      <geometry><cylinder radius="0.045" length="0.19"/></geometry>
    </collision>
  </link>

  <joint name="joint_6" type="revolute">
    <parent link="forearm"/>
    <child link="wrist"/>
    <origin xyz="0 0 0.22"/>
    <axis xyz="0 1 0"/>
    <limit lower="-2.094" upper="2.094" velocity="2.35" effort="40"/>
  </joint>
  <link name="wrist">
    <inertial>
      <origin xyz="0 0 0.035"/>
      <mass value="1.8"/>
      <inertia ixx="0.0019" iyy="0.0019" izz="0.0023" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.035"/>
      <geometry><cylinder radius="0.05" length="0.07"/></geometry>
    </collision>
    <collision>
      <geometry><sphere radius="0.055"/></geometry>
    </collision>
  </link>

  <joint name="joint_7" type="revolute">
    <parent link="wrist"/>
    <child link="hand"/>
    <origin xyz="0 0 0.08"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.054" upper="3.054" velocity="2.35" effort="40"/>
  </joint>
  <link name="hand">
    <inertial>
      <origin xyz="0 0 0.023"/>
      <mass value="1.2"/>
      <inertia ixx="0.0007" iyy="0.0007" izz="0.0010" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <collision>
      <origin xyz="0 0 0.023"/>
      <geometry><cylinder radius="0.04" length="0.046"/></geometry>
    </collision>
  </link>

  <joint name="flange_joint" type="fixed">
    <parent link="hand"/>
    <child link="flange"/>
    <origin xyz="0 0 0.046"/>
  </joint>
  <link name="flange"/>
</robot>
