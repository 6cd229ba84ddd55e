"""For colcon. pip builds all the packages together, from the pyproject.toml above."""

from setuptools import find_packages, setup

NAME = "prism_tuning"
setup(
    name=NAME,
    version="0.3.0",
    packages=find_packages(),
    package_data={NAME: ["py.typed", "pages/page.html"]},
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
    ],
)
