"""Host-side targets. Importing this package registers them with Gymnasium, and loads none."""

from gymnasium import register

register("Box2DCar-v0", "rwojax_bridges.box2d:Box2DCar")
register("Pointmass2D-v0", "rwojax_bridges.source_pixels:PointmassPixels")
register("Cartpole2D-v0", "rwojax_bridges.source_pixels:CartpolePixels")
register("Car2D-v0", "rwojax_bridges.car2d:CarPixels")
register("DMCartpole-v0", "rwojax_bridges.dm_control:DMCartpole")
register("Car3D-v0", "rwojax_bridges.car3d.env:Car3D")
register("Stretch-v0", "rwojax_bridges.building.stretch:Stretch")
register("Habitat-v0", "rwojax_bridges.building.habitat:Habitat")
