/** The owner's side of an archive: its key and providers, packs, snapshots' records, and audits. */
@NullMarked
package dev.tagma.internal.archive.owner;

import org.jspecify.annotations.NullMarked;
