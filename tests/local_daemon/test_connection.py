"""The worker's HTTP/2 against h2's, on what a proxy may do and the daemon never does."""

import contextlib
import socket
import struct
import threading
import time

import hpack
import pytest
from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.settings import SettingCodes

from sotd._daemon import connection
from sotd._daemon.call import Call
from sotd._daemon.errors import Denied, Gone, Missing, Unavailable
from sotd._daemon.patience import Patience
from sotd._daemon.wire import Wire
from sotd.v1.service_pb2 import CompileReply

HEADERS = {":scheme": "http", ":path": "/echo", ":authority": "localhost"}
COMPLAINT = "a long complaint " * 200


def echo(peer, pongs):
    """Returns each call's requests, padded, and then trailers that span frames."""
    http = H2Connection(H2Configuration(client_side=False))
    http.initiate_connection()
    http.update_settings({SettingCodes.INITIAL_WINDOW_SIZE: 999, SettingCodes.HEADER_TABLE_SIZE: 0})
    http.ping(b"12345678")
    body, stream = bytearray(), None
    while data := peer.recv(1 << 16):
        for event in http.receive_data(data):
            if isinstance(event, events.PingAckReceived):
                pongs.append(event.ping_data)
            elif isinstance(event, events.DataReceived):
                body += event.data
                http.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
            elif isinstance(event, events.StreamEnded):
                stream = event.stream_id
                http.send_headers(stream, [(":status", "200")])
        while stream and body and http.local_flow_control_window(stream) > 1100:
            http.send_data(stream, bytes(body[:1000]), pad_length=7)
            del body[:1000]
        if stream and not body:
            http.streams[stream].max_outbound_frame_size = 1500
            http.send_headers(stream, [("grpc-status", "5"), ("grpc-message", COMPLAINT)], True)
            stream = None
        with contextlib.suppress(BrokenPipeError):
            peer.sendall(http.data_to_send())


@pytest.fixture
def sockets():
    ours, theirs = socket.socketpair()
    with ours, theirs:
        yield ours, theirs


def call_on(link):
    return Call(link, HEADERS, CompileReply, Patience(30))


def test_calls_survive_small_windows_padding_and_split_trailers(sockets, monkeypatch):
    monkeypatch.setattr(connection, "_WINDOW", 8000)
    pongs = []
    server = threading.Thread(target=echo, args=(sockets[1], pongs))
    server.start()
    link = connection.Connection(Wire(sockets[0]))
    try:
        link.receive(Patience(30))  # h2 holds a client to its new window at once.
        for size in 5, 200_000, 70_000:
            sent = [CompileReply(native_plan=bytes([n]) * size) for n in range(2)]
            call = call_on(link)
            replies = call.finish(*(each.SerializeToString() for each in sent))
            assert [next(replies), next(replies)] == sent
            with pytest.raises(Missing, match=COMPLAINT.strip()):
                next(replies)
            assert call.hang_up()
    finally:
        link.wire.close()
        server.join()
    assert pongs == [b"12345678"]


def frame(kind, flags, stream, payload):
    return struct.pack(">IBI", len(payload) << 8 | kind, flags, stream) + payload


@pytest.mark.parametrize(
    "reply",
    [
        b"HTTP/1.1 400 Bad Request\r\n\r\n",
        frame(4, 0, 0, b"odd"),
        frame(8, 0, 1, b""),
        frame(1, 5, 1, b"\xff\xff"),
        frame(3, 0, 1, bytes(4)),
        frame(0, 1, 1, b""),
        frame(7, 0, 0, bytes(8)),
    ],
    ids=["HTTP/1", "settings", "window", "headers", "reset", "no trailers", "turned away"],
)
def test_a_broken_peer_is_a_daemon_that_has_gone(sockets, reply):
    sockets[1].sendall(reply)
    with pytest.raises(Gone):
        list(call_on(connection.Connection(Wire(sockets[0]))).finish(b""))


@pytest.mark.parametrize("page", [b"", b"<html>Try later</html>"])
@pytest.mark.parametrize(("status", "kind"), [("503", Unavailable), ("403", Denied)])
def test_a_proxys_error_is_no_word_of_a_daemon(sockets, monkeypatch, status, kind, page):
    monkeypatch.setattr(Patience, "debt", 7)
    headers = frame(1, 4 if page else 5, 1, hpack.Encoder().encode({":status": status}))
    sockets[1].sendall(headers + (frame(0, 1, 1, page) if page else b""))
    with pytest.raises(Unavailable, match=f"HTTP '{status}'") as raised:
        list(call_on(connection.Connection(Wire(sockets[0]))).finish(b""))
    assert (raised.type, Patience.debt) == (kind, 7)


def test_a_worker_that_stalls_before_it_sends_still_waits_for_the_reply(sockets):
    class Stalling(socket.socket):
        def send(self, *arguments):
            time.sleep(0.2)
            return super().send(*arguments)

    patience = Patience(0.1)
    with Stalling(fileno=sockets[0].detach()) as stalling:
        Wire(stalling).send(b"request", patience)
    with patience.wait() as seconds:
        assert seconds == 0.1
