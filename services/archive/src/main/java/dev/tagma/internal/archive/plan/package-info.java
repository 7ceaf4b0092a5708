/**
 * Chooses the codes across and within providers, by the model of Kotla's dissertation, appendix B.
 */
@NullMarked
package dev.tagma.internal.archive.plan;

import org.jspecify.annotations.NullMarked;
