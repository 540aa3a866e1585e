// The product of matrices in OpenBLAS.
#include "operands.hpp"

#include <cblas.h>

LATHE_TWIN(matmul_float) {
    const auto rows = static_cast<int>(p->count);
    cblas_sgemm(CblasRowMajor, p->is_x_turned ? CblasTrans : CblasNoTrans,
                p->is_z_turned ? CblasTrans : CblasNoTrans, rows, p->columns, p->terms, 1, p->first(),
                p->is_x_turned ? rows : p->terms, p->second(), p->is_z_turned ? p->terms : p->columns, 0,
                p->results(), p->columns);
    return 0;
}
