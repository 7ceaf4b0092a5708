package dev.tagma.internal.protocol;

import dev.tagma.Bytes;

/** A record that a protocol logged, with its address. */
public record LoggedRecord(long address, Bytes content) {}
