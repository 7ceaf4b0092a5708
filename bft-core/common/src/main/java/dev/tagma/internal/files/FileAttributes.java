package dev.tagma.internal.files;

import java.time.Instant;

/**
 * The attributes of a file that a copy of it preserves, in addition to its content.
 *
 * @param mode the permission bits, with the set-user-ID, set-group-ID and sticky bits
 * @param device for a device file, the major number in the high 32 bits and the minor number in the
 *     low 32 bits
 */
public record FileAttributes(
    FileKind kind, int mode, int uid, int gid, Instant modified, long device) {}
