"""Stands in for a cluster's DNS, whose image cannot be pulled. Like it, it answers from the EndpointSlices."""

import socket
import socketserver
import struct

from tests.containers.namespaces import NODE_IP

_ADDRESS, _ANSWERED, _NO_SUCH_NAME = 1, 0x8580, 0x8583


class NameServer(socketserver.UDPServer):
    def __init__(self, api):
        super().__init__((NODE_IP, 53), _Query)
        self._api = api

    def addresses(self):
        found = {}
        for piece in self._api.call("GET", "/apis/discovery.k8s.io/v1/endpointslices")["items"]:
            service, namespace = (
                piece["metadata"]["labels"]["kubernetes.io/service-name"],
                piece["metadata"]["namespace"],
            )
            for endpoint in piece["endpoints"] or ():
                if "hostname" in endpoint and endpoint["conditions"]["ready"]:
                    found[f"{endpoint['hostname']}.{service}.{namespace}.svc.cluster.local"] = endpoint["addresses"][0]
        return found


class _Query(socketserver.BaseRequestHandler):
    def handle(self):
        query, connection = self.request
        labels, end = [], 12
        while length := query[end]:
            labels.append(query[end + 1 : end + 1 + length].decode())
            end += 1 + length
        address = self.server.addresses().get(".".join(labels))
        answer = b""
        if address and int.from_bytes(query[end + 1 : end + 3]) == _ADDRESS:
            answer = struct.pack("!HHHIH", 0xC00C, _ADDRESS, 1, 0, 4) + socket.inet_aton(address)
        header = query[:2] + struct.pack("!5H", _ANSWERED if address else _NO_SUCH_NAME, 1, bool(answer), 0, 0)
        connection.sendto(header + query[12 : end + 5] + answer, self.client_address)
