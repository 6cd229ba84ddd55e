"""For colcon. pip builds all the packages together, from the pyproject.toml above."""

from setuptools import find_packages, setup

NAME = "prism_bringup"
setup(
    name=NAME,
    version="0.3.0",
    packages=find_packages(),
    package_data={NAME: ["py.typed", "prism.rviz"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        (f"share/{NAME}/launch", ["launch/prism.launch.py", "launch/view.launch.py"]),
        (f"share/{NAME}/config", ["config/first_run.yaml"]),
    ],
    entry_points={"console_scripts": ["prism = prism_bringup.cli:main"]},
)
