"""A throwaway authority, a server certificate for 127.0.0.1, and an authority that signed nothing."""


def write_certificates(folder):
    import trustme
    from cryptography.hazmat.primitives import serialization as keys

    authority = trustme.CA()
    server = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(folder / "authority.pem")
    trustme.CA().cert_pem.write_to_path(folder / "stranger.pem")
    # Kafka reads a key as PKCS #8 alone.
    key = keys.load_pem_private_key(server.private_key_pem.bytes(), None)
    key_pem = key.private_bytes(keys.Encoding.PEM, keys.PrivateFormat.PKCS8, keys.NoEncryption())
    (folder / "server.pem").write_bytes(key_pem + server.cert_chain_pems[0].bytes())
