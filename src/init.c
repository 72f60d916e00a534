#include <R_ext/Rdynload.h>
#include <R_ext/Visibility.h>

void alchemy_register_routines(DllInfo *dll);

attribute_visible void R_init_alchemy(DllInfo *dll) {
  alchemy_register_routines(dll);
}
