"""Run jobs inside CI's own image."""

from workers.isolation.containers.engines import find_engine
from workers.isolation.containers.images import allowed, describe_image

__all__ = ["allowed", "describe_image", "find_engine"]
