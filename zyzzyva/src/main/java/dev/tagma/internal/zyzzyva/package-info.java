/**
 * Zyzzyva and Zyzzyva5, which differ only in their number of replicas. Their rules are in
 * {@code docs/zyzzyva.md}.
 */
@NullMarked
package dev.tagma.internal.zyzzyva;

import org.jspecify.annotations.NullMarked;
