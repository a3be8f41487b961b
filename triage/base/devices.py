"""Device families, and how test names spell devices and data types."""

DEVICE = r"(?:cpu|cuda|xpu|mps|meta|xla|hpu|lazy|mtia|privateuse1|openreg)"
DTYPE = (
    r"(?:bool|b?float\d+(?:_e\dm\d(?:fn)?(?:uz|u)?(?:_x2)?)?|b?complex\d+|q?u?int\d+(?:x\d)?"
    r"|bits\d+(?:x\d)?)"
)
