"""An ssh ProxyCommand to a port on loopback: 1 Mbit/s each way, with a round trip of 100 ms.

It takes whatever it is sent at once, as a real path's buffers do, so the sender feels no pressure.
"""

import os
import socket
import sys
import threading
import time
from queue import SimpleQueue

BYTES_PER_SECOND, ONE_WAY_SECONDS = 125_000, 0.05


def carry(source, target):
    packets = SimpleQueue()

    def deliver():
        while (packet := packets.get())[1]:
            time.sleep(max(0, packet[0] - time.monotonic()))
            os.write(target, packet[1])
        os._exit(0)

    threading.Thread(target=deliver).start()
    free_at, data = 0.0, True
    while data:
        data = os.read(source, 1500)
        free_at = max(free_at, time.monotonic()) + len(data) / BYTES_PER_SECOND
        packets.put((free_at + ONE_WAY_SECONDS, data))


if __name__ == "__main__":
    link = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    threading.Thread(target=carry, args=(0, link.fileno()), daemon=True).start()
    carry(link.fileno(), 1)
