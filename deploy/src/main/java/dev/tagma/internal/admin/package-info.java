/** An admin's side of changing a running cluster. */
@NullMarked
package dev.tagma.internal.admin;

import org.jspecify.annotations.NullMarked;
