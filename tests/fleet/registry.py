"""Just enough of an image registry to serve one local image, after some refusals."""

import gzip
import hashlib
import io
import json
import secrets
import tarfile


class Registry:
    def __init__(self, image, refusals):
        self._refusals, self._blobs, self.answers = refusals, {}, []
        with tarfile.open(fileobj=io.BytesIO(b"".join(image.save()))) as saved:
            (contents,) = json.load(saved.extractfile("manifest.json"))
            config = json.load(saved.extractfile(contents["Config"]))
            layers = [saved.extractfile(name).read() for name in contents["Layers"]]
        # So that the engine cannot have this image already.
        config["config"]["Labels"] = {"runyard.test": secrets.token_hex(8)}
        self._type = "application/vnd.docker.distribution.manifest.v2+json"
        manifest = {
            "schemaVersion": 2,
            "mediaType": self._type,
            "config": self._add(json.dumps(config).encode(), "container.image.v1+json"),
            "layers": [self._add(_gzipped(layer), "image.rootfs.diff.tar.gzip") for layer in layers],
        }
        self._manifest = json.dumps(manifest).encode()
        self.config_digest = manifest["config"]["digest"]

    def respond(self, request):
        """Notes each answer in `answers`: the last part of the path, the method and the status."""
        name, status, body, headers = request.path.rpartition("/")[2], 200, b"{}", {}
        if "/blobs/" in request.path:
            body = self._blobs[name]
        elif "/manifests/" in request.path and self._refusals:
            self._refusals -= request.command == "GET"  # An engine whose HEAD is refused goes on to GET.
            status, body = 429, b'{"errors": [{"code": "TOOMANYREQUESTS", "message": "slow down"}]}'
            headers = {"content-type": "application/json"}
        elif "/manifests/" in request.path:
            body = self._manifest
            headers = {"content-type": self._type, "docker-content-digest": _digest(body)}
        self.answers.append((name, request.command, status))
        request.answer(status, body, headers)

    def _add(self, blob, kind):
        self._blobs[_digest(blob)] = blob
        return {"mediaType": f"application/vnd.docker.{kind}", "size": len(blob), "digest": _digest(blob)}


def _gzipped(layer):
    return layer if layer.startswith(b"\x1f\x8b") else gzip.compress(layer, 1)


def _digest(blob):
    return f"sha256:{hashlib.sha256(blob).hexdigest()}"
