/** The raw runs of the comparison, and the tables and the plot that are made of them. */
@NullMarked
package dev.tagma.internal.compare.report;

import org.jspecify.annotations.NullMarked;
