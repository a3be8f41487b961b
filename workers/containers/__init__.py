"""Run jobs inside CI's own image."""

from workers.containers.engines import engine
from workers.containers.images import allowed, describe_image

__all__ = ["allowed", "describe_image", "engine"]
