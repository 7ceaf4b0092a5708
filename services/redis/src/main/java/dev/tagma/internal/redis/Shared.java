package dev.tagma.internal.redis;

import dev.tagma.internal.gateway.Memory;
import dev.tagma.internal.util.Warnings;

/** What all connections of a gateway use. */
record Shared(Bounds bounds, Memory memory, Store store, Cursors cursors, Warnings warnings) {}
