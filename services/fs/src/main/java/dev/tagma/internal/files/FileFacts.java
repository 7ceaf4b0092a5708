package dev.tagma.internal.files;

import java.time.Instant;

/**
 * What a copy of a file keeps beside its content.
 *
 * @param device a device's major number in the high half, and its minor in the low
 */
public record FileFacts(FileKind kind, int mode, int uid, int gid, Instant modified, long device) {}
