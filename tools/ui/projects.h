/* The routes that generate a project, read its files and pack it. A request can name only a project
 * that this server made, and only by its number. */
#ifndef KT_UI_PROJECTS_H
#define KT_UI_PROJECTS_H

#include "tools/ui/request.h"

kt_route kt_route_generate, kt_route_files, kt_route_file, kt_route_archive, kt_route_download;

#endif
