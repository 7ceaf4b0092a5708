/**
 * The replicated file system service, which uses only Tagma's public API. It follows BFS: see
 * section 7.3 of the PBFT paper (Castro and Liskov, 2002). Unlike BFS, which implements NFS version
 * 2 on a memory-mapped file, it implements the procedures of NFS version 3 (RFC 1813) on the
 * replicated map.
 *
 * <p>An {@link FsRequest} holds a procedure's arguments as the NFS client encoded them. They are
 * decoded into an {@link NfsCall}, which works on the state through an {@link FsContext} and
 * encodes its result. Where RFC 1813 leaves a choice of errors or permissions, the service behaves
 * as Linux does.
 */
@NullMarked
package dev.tagma.internal.fs;

import dev.tagma.internal.fs.calls.NfsCall;
import dev.tagma.internal.fs.store.FsContext;
import org.jspecify.annotations.NullMarked;
