"""The makers' model of a Stretch 3, from `hello-robot-stretch-urdf`, with its arm stowed."""

import functools
from importlib.metadata import distribution
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np
from scipy.spatial.transform import Rotation

WHEELS = ("left", "right")

# The head camera, on the robot's centre line.
CAMERA_AHEAD, CAMERA_HEIGHT = 0.045, 1.31
CAMERA_TILT = np.radians(25)  # downwards
CAMERA_FIELD = 70.0  # degrees, on both axes
MAX_DEPTH = 10.0

_FILE = "stretch_urdf/SE3/stretch_description_SE3_eoa_wrist_dw3_tool_sg3.urdf"
_STOWED = {
    "joint_lift": 0.23,
    "joint_wrist_yaw": 3.0,
    "joint_wrist_pitch": -0.4,
    "joint_head_tilt": -CAMERA_TILT,
}
# The URDF paints nearly everything one pale blue. The first word found in a link's name decides.
_PAINT = {
    "aruco": (0.95, 0.95, 0.95),
    "mast": (0.72, 0.74, 0.77),
    "wheel": (0.1, 0.1, 0.11),
    "laser": (0.1, 0.1, 0.11),
    "finger": (0.15, 0.15, 0.16),
    "arm": (0.2, 0.2, 0.22),
    "tilt": (0.2, 0.2, 0.22),
    "": (0.93, 0.93, 0.95),
}
_HIDDEN = ("caster_link", "base_imu", "camera_link", "gripper_camera_link")  # large files, unseen


@functools.cache
def _stowed() -> str:
    """The URDF with every joint but the wheels' fixed, and with absolute paths to its meshes."""
    path = Path(str(distribution("hello-robot-stretch-urdf").locate_file(_FILE)))
    robot = ElementTree.parse(path).getroot()
    for mesh in robot.iter("mesh"):
        mesh.set("filename", str(path.parent / mesh.attrib["filename"]))
    for joint in robot.findall("joint"):
        if joint.get("type") in ("prismatic", "revolute"):
            _lock(joint, _STOWED.get(joint.attrib["name"], 0.0))
    for link in robot.findall("link"):
        _paint(link)
    return ElementTree.tostring(robot, encoding="unicode")


def for_mujoco(without: str) -> str:
    """The URDF `without` its "visual" or its "collision" shapes, and with hints for MuJoCo."""
    robot = ElementTree.fromstring(_stowed())
    for link in robot.findall("link"):
        for shape in link.findall(without):
            link.remove(shape)
    hints = {"strippath": "false", "discardvisual": "false", "balanceinertia": "true"}
    SubElement(SubElement(robot, "mujoco"), "compiler", hints)
    return ElementTree.tostring(robot, encoding="unicode")


def for_habitat() -> str:
    """Habitat places a robot by its base's centre of mass, so this moves that to the origin."""
    robot = ElementTree.fromstring(_stowed())
    robot.findall("link[@name='base_link']/inertial/origin")[0].set("xyz", "0 0 0")
    return ElementTree.tostring(robot, encoding="unicode")


def _lock(joint: Element, position: float) -> None:
    origin, axis = joint.findall("origin")[0], joint.findall("axis")[0]
    place, angles, direction = (
        np.array(text.split(), float)
        for text in (origin.attrib["xyz"], origin.attrib["rpy"], axis.attrib["xyz"])
    )
    frame = Rotation.from_euler("xyz", angles)
    if joint.get("type") == "prismatic":
        place = place + frame.apply(position * direction)
    elif position:
        angles = (frame * Rotation.from_rotvec(position * direction)).as_euler("xyz")
    origin.set("xyz", " ".join(map(str, place)))
    origin.set("rpy", " ".join(map(str, angles)))
    joint.set("type", "fixed")


def _paint(link: Element) -> None:
    name = link.attrib["name"]
    word = next(word for word in _PAINT if word in name)
    for visual in link.findall("visual"):
        for old in visual.findall("material"):
            visual.remove(old)
        material = SubElement(visual, "material", name=f"paint_{word}")
        SubElement(material, "color", rgba=" ".join(map(str, (*_PAINT[word], 1))))
        if name in _HIDDEN:
            link.remove(visual)
