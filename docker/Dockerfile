# ROS 2 Jazzy with PRISM and CUDA JAX. Build from the repository's root: docker build -f docker/Dockerfile -t prism .
FROM ros:jazzy

RUN apt-get update \
    && apt-get install --yes --no-install-recommends python3-venv ros-jazzy-robot-state-publisher ros-jazzy-rviz2 \
    && rm -rf /var/lib/apt/lists/*

# CUDA comes as wheels, so the host needs only NVIDIA's driver and container toolkit.
WORKDIR /opt/prism
COPY . src/
RUN python3 -m venv --system-site-packages venv \
    && touch venv/COLCON_IGNORE \
    && venv/bin/pip install --no-cache-dir --constraint src/constraints.txt './src[gpu,robot]'
RUN . /opt/ros/jazzy/setup.sh && colcon build --base-paths src/prism_*

COPY docker/entrypoint.sh /entrypoint.sh
ENTRYPOINT ["/entrypoint.sh"]
CMD ["ros2", "launch", "prism_bringup", "prism.launch.py"]
