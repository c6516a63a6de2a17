from provenance import process
from provenance.daemon.server import serve

with process.claimed():
    serve()
