/** What the gateways share. */
@NullMarked
package dev.tagma.internal.gateway;

import org.jspecify.annotations.NullMarked;
