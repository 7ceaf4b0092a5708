/**
 * The file system: BFS, from section 7.3 of Castro and Liskov's journal paper, with the procedures
 * of NFS version 3 (RFC 1813). It uses Tagma's public API alone.
 *
 * <p>A {@link Request} holds a procedure's arguments as the NFS client encoded them. Each procedure
 * is a {@link Call} that decodes them, works on a {@link Volume} and encodes its result. Where the
 * RFC leaves a choice of errors or permissions, it is Linux's.
 */
@NullMarked
package dev.tagma.internal.fs;

import org.jspecify.annotations.NullMarked;
