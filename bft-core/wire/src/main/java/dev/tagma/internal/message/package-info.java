/** What clients and replicas say to each other. */
@NullMarked
package dev.tagma.internal.message;

import org.jspecify.annotations.NullMarked;
