"""A redactor built on Microsoft Presidio. Like any detector it misses some: try it on your text.

    pip install presidio-analyzer presidio-anonymizer
    python -m spacy download en_core_web_sm

Put this file beside the config, and write:

    retention: {enabled: true, redactor: "presidio_redactor:scrub", workers: 1}

Or run `python presidio_redactor.py PORT` in an environment of its own, and write:

    retention: {enabled: true, redactor: "http://127.0.0.1:PORT/"}
"""

import json
import os
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer

# Or the check on email addresses would download a list of domains; one is bundled.
os.environ.setdefault("TLDEXTRACT_PUBLIC_SUFFIX_LIST_URLS", "")

from presidio_analyzer import AnalyzerEngine
from presidio_analyzer.nlp_engine import SpacyNlpEngine
from presidio_anonymizer import AnonymizerEngine

# Dates and places are left alone: a question without them often has no answer.
ENTITIES = ["PERSON", "EMAIL_ADDRESS", "PHONE_NUMBER", "CREDIT_CARD", "IBAN_CODE", "IP_ADDRESS"]

# Loaded on import, which may take two minutes. A call has only `retention.timeout_s`.
analyzer = AnalyzerEngine(
    nlp_engine=SpacyNlpEngine(models=[{"lang_code": "en", "model_name": "en_core_web_sm"}])
)
anonymizer = AnonymizerEngine()


def scrub(text: str) -> str:
    found = analyzer.analyze(text, language="en", entities=ENTITIES)
    return anonymizer.anonymize(text, found).text


scrub("The first call is the slow one, so it is made here: someone@example.com")


class Endpoint(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        asked = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps({"text": scrub(asked["text"])}).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    HTTPServer(("127.0.0.1", int(sys.argv[1])), Endpoint).serve_forever()
