/* The files of render/page/assets/, built into the program as text. */
#ifndef RENDER_PAGE_ASSETS_H
#define RENDER_PAGE_ASSETS_H

extern const unsigned char page_style_css[], page_findings_js[], page_picture_js[], page_steps_js[],
    page_tasks_js[], page_lanes_js[], page_job_css[], page_common_js[], page_canvas_js[],
    page_timeline_js[], page_charts_js[], page_heat_js[], page_roofline_js[], page_job_js[],
    page_site_js[], page_flame_js[], page_report_js[];

/* The job table, and the portal. */
extern const unsigned char page_columns_js[], page_table_js[], page_portal_css[], page_service_js[],
    page_usage_js[], page_nodes_js[], page_overviews_js[], page_subjects_js[], page_portal_js[];

#endif
