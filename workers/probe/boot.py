"""Start the probe without putting any of our folders on the path of the code under test."""

import importlib
import importlib.util
import os
import sys

PACKAGE = "_triage_probe"


def main() -> None:
    folder = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != folder]
    spec = importlib.util.spec_from_file_location(PACKAGE, os.path.join(folder, "__init__.py"))
    assert spec is not None and spec.loader is not None
    sys.modules[PACKAGE] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[PACKAGE])
    importlib.import_module(f"{PACKAGE}.precedence").put_checkout_first()
    importlib.import_module(f"{PACKAGE}.{sys.argv[1]}").main(*sys.argv[2:])


if __name__ == "__main__":
    main()
