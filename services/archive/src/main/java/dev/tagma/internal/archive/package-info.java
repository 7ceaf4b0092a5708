/**
 * The types that an archive's owner and its providers share. An archive keeps encrypted, write-once
 * snapshots at several independent providers, and audits them.
 *
 * <p>The design is SafeStore, by Kotla, Alvisi and Dahlin. Comments cite it as chapter 5 and
 * appendices B and C of Kotla's dissertation <i>xBFT</i> (2008).
 *
 * <p>In this package and those below it, times are seconds since 1970 unless their names say
 * otherwise.
 */
@NullMarked
package dev.tagma.internal.archive;

import org.jspecify.annotations.NullMarked;
