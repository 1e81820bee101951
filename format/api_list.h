/* The APIs that fabtape knows. A layer makes its table from this, with a row from each folder. */
#pragma once

#define API_LIST(X) X(ofi) X(verbs)
