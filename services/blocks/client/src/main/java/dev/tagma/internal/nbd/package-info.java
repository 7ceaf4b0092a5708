/** The Network Block Device protocol, with fixed newstyle negotiation and simple replies. */
@NullMarked
package dev.tagma.internal.nbd;

import org.jspecify.annotations.NullMarked;
