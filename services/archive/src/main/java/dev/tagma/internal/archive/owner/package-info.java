/**
 * The owner's side of an archive: its key and settings, the set of its providers, packs, the
 * records and manifests of snapshots, and audits. This corresponds to the local server and the
 * auditor of SafeStore (Kotla, 2008), sections 5.5.2 and 5.4.
 */
@NullMarked
package dev.tagma.internal.archive.owner;

import org.jspecify.annotations.NullMarked;
