"""The live view's server. Loopback alone does not keep it private: any page in the user's browser can reach it."""

import re
import sys
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from unittest.mock import patch

import viser
from websockets.asyncio.server import ServerConnection, serve
from websockets.http11 import Request, Response

from prism_bringup.view.framing import Framing

HOST = "127.0.0.1"
LOOPBACK = r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?"  # any port, for a tunnel through ssh

Handler = Callable[[ServerConnection, Request], Response | None]


class LocalServer(viser.ViserServer):
    """Answers only its own page, and programs on this host."""

    def __init__(self, port: int) -> None:
        # viser has no hook for requests. It starts to serve before its constructor returns.
        with patch("websockets.asyncio.server.serve", _serve_own_page):
            super().__init__(HOST, port, label="PRISM", verbose=False)

    def frame(self, framing: Framing) -> None:
        """Lay the page out, and aim the camera."""
        self.gui.configure_theme(show_logo=False, show_share_button=False)
        self.gui.main_panel.dock_right()
        self.gui.main_panel.set_width(390)
        self.initial_camera.position = framing.point(0.45, -1.45, 0.9)
        self.initial_camera.look_at = framing.point(0, 0, 0.2)

    def announce(self) -> None:
        """Print its address."""
        print(f"view: http://{HOST}:{self.get_port()}", file=sys.stderr, flush=True)

    def request_share_url(self, verbose: bool = True) -> None:
        """A browser may ask viser for a tunnel to the internet. This view stays on its host."""


def _serve_own_page(*arguments: Any, process_request: Handler, **options: Any) -> serve:
    def screen(connection: ServerConnection, request: Request) -> Response | None:
        host = ",".join(request.headers.get_all("Host")).lower()
        # Another site shows in Origin. One whose name was rebound to this host's address shows in Host.
        if not re.fullmatch(LOOPBACK, host) or request.headers.get_all("Origin") not in ([], [f"http://{host}"]):
            return connection.respond(HTTPStatus.FORBIDDEN, f"This view is only for its own page, at {HOST}.\n")
        if response := process_request(connection, request):
            response.headers["X-Frame-Options"] = "DENY"  # framed by another site, the page would have its own origin
        return response

    return serve(*arguments, process_request=screen, **options)
