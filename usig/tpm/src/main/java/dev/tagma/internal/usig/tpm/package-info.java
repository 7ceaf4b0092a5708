/**
 * Enrols a TPM, and drives it from a process of its own. None of this is trusted: a host that runs
 * other code still gets no two UIs for one value.
 */
@NullMarked
package dev.tagma.internal.usig.tpm;

import org.jspecify.annotations.NullMarked;
