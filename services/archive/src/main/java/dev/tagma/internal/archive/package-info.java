/**
 * What the owner of an archive and its providers have in common. The design is SafeStore, of Kotla,
 * Alvisi and Dahlin. Times are seconds since 1970 unless their names say otherwise.
 */
@NullMarked
package dev.tagma.internal.archive;

import org.jspecify.annotations.NullMarked;
