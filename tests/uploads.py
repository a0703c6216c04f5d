"""Small attachments, as base64."""

import base64
import io

from pypdf import PdfWriter
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n" + bytes(40)).decode()


def _dictionary(**fields):
    named = {k: NameObject(v) if isinstance(v, str) else v for k, v in fields.items()}
    return DictionaryObject({NameObject(f"/{key}"): value for key, value in named.items()})


def pdf(*pages, name="invoice.pdf"):
    """As Agent Chat UI uploads it, with one line of text on each page."""
    writer, file = PdfWriter(), io.BytesIO()
    font = _dictionary(Type="/Font", Subtype="/Type1", BaseFont="/Helvetica")
    for text in pages:
        page, content = writer.add_blank_page(600, 800), DecodedStreamObject()
        content.set_data(f"BT /F1 12 Tf 50 700 Td ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = _dictionary(Font=_dictionary(F1=font))
        page.replace_contents(content)
    writer.write(file)
    data = base64.b64encode(file.getvalue()).decode()
    upload = {"mimeType": "application/pdf", "data": data, "metadata": {"filename": name}}
    return {"type": "file", **upload}
