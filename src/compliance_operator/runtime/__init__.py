"""What any controller needs: client, informer, workqueue, leader election, supervision."""
