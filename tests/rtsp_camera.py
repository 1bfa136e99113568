"""GStreamer's RTSP server as a camera that shows colour bars: PORT USER PASSWORD basic|digest.

It runs under Debian's own Python, which has the bindings.
"""

import sys

import gi

gi.require_versions({"Gst": "1.0", "GstRtsp": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtsp, GstRtspServer  # noqa: E402

BARS = "videotestsrc is-live=true ! video/x-raw,format=I420,width=160,height=120,framerate=10/1"


def main(port, user, password, method):
    Gst.init(None)
    factory = GstRtspServer.RTSPMediaFactory()
    factory.set_launch(f"( {BARS} ! jpegenc ! rtpjpegpay name=pay0 )")
    rights = "viewer, media.factory.access=true, media.factory.construct=true"
    factory.add_role_from_structure(Gst.Structure.new_from_string(rights))
    auth, token = GstRtspServer.RTSPAuth(), GstRtspServer.RTSPToken()
    token.set_string("media.factory.role", "viewer")
    auth.set_supported_methods(getattr(GstRtsp.RTSPAuthMethod, method.upper()))
    auth.add_basic(auth.make_basic(user, password), token)
    auth.add_digest(user, password, token)
    server = GstRtspServer.RTSPServer(address="127.0.0.1", service=port)
    server.set_auth(auth)
    server.get_mount_points().add_factory("/door", factory)
    server.attach(None)
    GLib.MainLoop().run()


if __name__ == "__main__":
    main(*sys.argv[1:])
