/**
 * The server of a Tagma provider, which keeps owners' objects on its disks until they expire.
 * SafeStore (Kotla, 2008) describes it in section 5.5.1, as a storage service provider (SSP).
 */
@NullMarked
package dev.tagma.internal.archive.provider;

import org.jspecify.annotations.NullMarked;
