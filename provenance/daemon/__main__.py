from provenance.daemon.server import serve

serve()
