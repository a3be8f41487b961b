"""Support for the gate's planted faults."""
