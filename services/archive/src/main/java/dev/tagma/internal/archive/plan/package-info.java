/**
 * Chooses the erasure codes across and within providers for a storage budget, by the durability
 * model of SafeStore (Kotla, 2008), section 5.3 and appendix B.
 */
@NullMarked
package dev.tagma.internal.archive.plan;

import org.jspecify.annotations.NullMarked;
