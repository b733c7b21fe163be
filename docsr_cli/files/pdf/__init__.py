"""PDF. pikepdf finds and replaces a page's scans, and PDFium draws whatever is not a plain image."""

from docsr_cli.files.pdf.encoding import encode
from docsr_cli.files.pdf.reading import read_headers, read_page, read_stream
from docsr_cli.files.pdf.writing import write, write_copy

__all__ = ["encode", "read_headers", "read_page", "read_stream", "write", "write_copy"]
