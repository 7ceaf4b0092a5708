/** The XDR encoding (RFC 4506), as far as NFS version 3 needs it. */
@NullMarked
package dev.tagma.internal.xdr;

import org.jspecify.annotations.NullMarked;
