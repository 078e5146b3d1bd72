"""`dpsinter distil` ends here, with its flags as JSON."""

import json
import logging
import sys
import warnings

from dpsinter import Error, distil
from dpsinter._active.report import to_text


def main() -> int:
    options = json.loads(sys.argv[1])
    as_json, level, log_path = (options.pop(key) for key in ("json", "log_level", "log_path"))
    log = logging.getLogger("dpsinter")
    log.setLevel(level)
    log.propagate = False
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    if log_path:
        handlers.append(logging.FileHandler(log_path))
    for handler in handlers:
        handler.setFormatter(logging.Formatter("dpsinter: %(message)s"))
        log.addHandler(handler)
    warnings.showwarning = lambda message, *_: log.warning("warning: %s", message)
    # Some calculators print, which must not end up among the results.
    results, sys.stdout = sys.stdout, sys.stderr
    try:
        found = distil(**options)
    except (Error, OSError) as error:
        log.error("error: %s", error)
        return 1
    except KeyboardInterrupt:
        log.error("error: it was interrupted; the same command goes on from the saved labels")
        return 1
    print(json.dumps(found, indent=2) if as_json else to_text(found), file=results)
    return 0


sys.exit(main())
