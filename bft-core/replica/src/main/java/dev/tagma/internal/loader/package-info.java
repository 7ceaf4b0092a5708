/**
 * The loading of a service's classes, isolated from Tagma's own libraries and instrumented for
 * metering. The isolation ensures that the hash of the service's jar determines what the service
 * does.
 */
@NullMarked
package dev.tagma.internal.loader;

import org.jspecify.annotations.NullMarked;
