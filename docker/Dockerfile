# ROS 2 Jazzy with PRISM and CUDA JAX. Build from the repository's root: docker build -f docker/Dockerfile -t prism .
FROM ros:jazzy
SHELL ["/bin/bash", "-c"]

WORKDIR /opt/prism
COPY . src/
RUN apt-get update && rosdep update --rosdistro jazzy \
    && apt-get install --yes --no-install-recommends python3-venv \
    && rosdep install --yes --ignore-src --from-paths src/prism_* \
    && rm -rf /var/lib/apt/lists/*

# CUDA comes as wheels, so the host needs only NVIDIA's driver and container toolkit.
RUN source /opt/ros/jazzy/setup.bash \
    && PIP_NO_CACHE_DIR=1 PRISM_EXTRAS=gpu,robot,view source src/scripts/workspace.bash \
    && colcon build --symlink-install --base-paths src/prism_*

COPY docker/entrypoint.sh /entrypoint.sh
ENTRYPOINT ["/entrypoint.sh"]
CMD ["ros2", "launch", "prism_bringup", "prism.launch.py"]
