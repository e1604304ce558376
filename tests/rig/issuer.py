"""An OpenID Connect issuer on loopback. Whoever comes to its sign-in page is `self.visitor`."""

import base64
import hashlib
import json
import secrets
import time
from urllib.parse import parse_qsl, urlencode, urlsplit

import jwt
from cryptography.hazmat.primitives.asymmetric import ec

from tests.rig.serving import QuietHandler, Server

AUDIENCE, CLIENT_ID, CLIENT_SECRET = "pausegate-api", "pausegate-console", "shared with the console"


class Issuer(Server):
    def __init__(self):
        self.keys, self.codes, self.visitor, self.is_down = {}, {}, {}, False
        self.rotate()
        issuer = self

        class Handler(QuietHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                if url.path != "/authorize":
                    return self.reply(503 if issuer.is_down else 200, issuer.documents()[url.path])
                asked, code = dict(parse_qsl(url.query)), secrets.token_hex(8)
                issuer.codes[code] = asked
                back = f"{asked['redirect_uri']}?{urlencode({'code': code, 'state': asked['state']})}"
                return self.reply(302, {}, location=back)

            def do_POST(self):
                form = dict(parse_qsl(self.rfile.read(int(self.headers["content-length"])).decode()))
                asked = issuer.codes.pop(form["code"], {})
                challenge = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest())
                if (
                    challenge.decode().rstrip("=") != asked.get("code_challenge")
                    or not self.headers["authorization"]
                ):
                    return self.reply(400, {"error": "invalid_grant"})
                token = issuer.token(**{"aud": CLIENT_ID, "nonce": asked["nonce"]} | issuer.visitor)
                return self.reply(200, {"access_token": "unused", "token_type": "Bearer", "id_token": token})

            def reply(self, status, content, **headers):
                self.send_response(status)
                for name, value in {"content-type": "application/json", **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(json.dumps(content).encode())

        super().__init__(Handler)
        self.settings = {"PAUSEGATE_OIDC_ISSUER": self.url, "PAUSEGATE_OIDC_AUDIENCE": AUDIENCE}

    def documents(self):
        keys = [
            jwt.algorithms.ECAlgorithm.to_jwk(key.public_key(), as_dict=True) | {"kid": name, "use": "sig"}
            for name, key in self.keys.items()
        ]
        places = {"jwks_uri": "/keys", "authorization_endpoint": "/authorize", "token_endpoint": "/token"}
        return {
            "/keys": {"keys": keys},
            "/.well-known/openid-configuration": {"issuer": self.url}
            | {name: self.url + path for name, path in places.items()},
        }

    def rotate(self):
        self.keys = {secrets.token_hex(4): ec.generate_private_key(ec.SECP256R1())}

    def token(self, sub, age=0, **claims):
        [(name, key)], now = self.keys.items(), int(time.time())
        usual = {"iss": self.url, "aud": AUDIENCE, "sub": sub, "iat": now - age, "exp": now + 600}
        return jwt.encode(usual | claims, key, "ES256", {"kid": name})
