"""An investigation's page as one file, which loads nothing and runs nothing."""

import base64
import hashlib

from markupsafe import Markup

from triage.base.clock import now
from triage.web.rendering import assets, render
from triage.web.views.detail import PageDetail


def standalone_page(detail: PageDetail) -> bytes:
    styles = assets()["site.css"][0]
    checksum = base64.b64encode(hashlib.sha256(styles.encode()).digest()).decode()
    return render(
        "investigation.html",
        detail=detail,
        number=detail.investigation.parts[0].id,
        standalone={"styles": Markup(styles), "checksum": checksum, "at": now()},
    )
