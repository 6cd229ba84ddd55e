<mujoco model="box">
  <default>
    <geom density="400"/>
  </default>
  <worldbody>
    <body name="box">
      <geom type="box" size="0.11 0.08 0.0025" pos="0 0 0.0025"/>
      <geom type="box" size="0.0025 0.08 0.025" pos="-0.1075 0 0.025"/>
      <geom type="box" size="0.0025 0.08 0.025" pos="0.1075 0 0.025"/>
      <geom type="box" size="0.11 0.0025 0.025" pos="0 -0.0775 0.025"/>
      <geom type="box" size="0.11 0.0025 0.025" pos="0 0.0775 0.025"/>
    </body>
  </worldbody>
</mujoco>
