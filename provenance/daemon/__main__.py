from provenance.daemon.server import serve
from provenance.flow import use_one_blas_thread

use_one_blas_thread()
serve()
