import subprocess


def issue(folder, names="IP:127.0.0.1"):
    """Writes a private authority's ca.pem, and the server.pem and server.key that it vouches for."""
    folder.mkdir(parents=True, exist_ok=True)

    def make(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        command = ["openssl", "req", "-x509", *key, "-out", f"{name}.pem", "-subj", f"/CN={name}", *options]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)

    make("ca", "-addext", "keyUsage=critical,keyCertSign")
    extensions = ["-addext", f"subjectAltName={names}", "-addext", "basicConstraints=CA:FALSE"]
    make("server", "-CA", "ca.pem", "-CAkey", "ca.key", *extensions)
    return folder
