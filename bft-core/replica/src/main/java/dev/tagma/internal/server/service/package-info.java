/** Loading the service that a configuration names. */
@NullMarked
package dev.tagma.internal.server.service;

import org.jspecify.annotations.NullMarked;
