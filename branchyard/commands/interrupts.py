"""Makes sure that Ctrl-C is not lost.

Python raises KeyboardInterrupt wherever the program happens to be. Code that cannot pass an exception on, such as a
finaliser or parts of pydantic's core, reports it as "ignored" and carries on.
"""

import signal
import sys
import threading

RESEND_SECONDS = 0.01


def resend_ignored_interrupts() -> None:
    usual = sys.unraisablehook

    def resend(ignored: "sys.UnraisableHookArgs") -> None:
        if not issubclass(ignored.exc_type, KeyboardInterrupt):
            usual(ignored)
            return
        # A signal that arrived while this hook still ran would be ignored again, so it is sent a moment later.
        timer = threading.Timer(RESEND_SECONDS, signal.pthread_kill, [threading.get_ident(), signal.SIGINT])
        timer.daemon = True
        timer.start()

    sys.unraisablehook = resend
